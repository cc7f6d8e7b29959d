#include <stdio.h>

#include "base/path.h"
#include "cmd/diff/hazard.h"
#include "cmd/diff/overview.h"

static void unfold_hazards(struct review *review, enum fold fold)
{
    AUTO_FREE enum hazard *hazards = hazards_find(review);

    for (size_t i = 0; i < review->set.count; i++)
        if (hazards[i] && review->set.items[i].fold == fold)
            review->set.items[i].fold = FOLD_NONE;
}

void fold_git(struct review *review, bool hazards_too)
{
    bool found = false;

    for (size_t i = 0; i < review->set.count; i++) {
        struct change *change = &review->set.items[i];
        size_t length = git_folder_length(change->path);

        if (change->chosen && length && !change_is_named(change, length)) {
            change->fold = FOLD_GIT;
            found = true;
        }
    }
    if (found && !hazards_too)
        unfold_hazards(review, FOLD_GIT);
}

/* git check-ignore aborts on a path that leads through a link on the host. */
static bool can_ask_about(const struct changeset *set, const struct change *change)
{
    for (size_t above = change->above; above != NO_CHANGE; above = set->items[above].above)
        if (set->items[above].before.type == TYPE_LINK)
            return false;
    return change->chosen && !git_folder_length(change->path) &&
           !(change->before.type == TYPE_LINK && change->after.type == TYPE_FOLDER);
}

/* The paths start with ./ so that none is taken for a pathspec's magic. */
static char *ask_git(const struct review *review, size_t *size)
{
    const char *const arguments[] = {"-C", review->folder, "check-ignore", "--stdin", "-z", NULL};
    AUTO(strings_free) struct strings git = strings_split("git", ' ');
    AUTO_FREE char *paths = NULL;
    size_t length = 0;
    FILE *out = xopen_memstream(&paths, &length);

    for (size_t i = 0; i < review->set.count; i++) {
        AUTO_FREE char *label = change_label(&review->set.items[i]);

        if (can_ask_about(&review->set, &review->set.items[i]))
            fprintf(out, "./%s%c", label, '\0');
    }
    xclose_memstream(out);
    return length ? git_ask(&git, arguments, paths, length, size) : NULL;
}

/* If an operand selects only ignored changes, the user wants to see them. */
static void unfold_named(struct changeset *set)
{
    for (size_t first = 0, end; first < set->count; first = end) {
        const struct change *leader = &set->items[first];
        AUTO_FREE char *operand = xstrndup(leader->path, leader->named ? leader->named - 1 : 0);
        bool all_ignored = *operand;

        for (end = first; end < set->count &&
                          (end == first || (*operand && path_under(set->items[end].path, operand)));
             end++)
            all_ignored &= set->items[end].fold == FOLD_IGNORED;
        for (size_t i = first; all_ignored && i < end; i++)
            set->items[i].fold = FOLD_NONE;
    }
}

void fold_ignored(struct review *review)
{
    size_t size = 0;
    AUTO_FREE char *ignored = review->root < 0 ? NULL : ask_git(review, &size);

    if (!ignored || !size)
        return;
    for (const char *spelled = ignored; spelled < ignored + size; spelled += strlen(spelled) + 1) {
        AUTO_FREE char *path = path_join(".", spelled);
        size_t index = changeset_find(&review->set, path);

        if (index != NO_CHANGE)
            review->set.items[index].fold = FOLD_IGNORED;
    }
    unfold_named(&review->set);
    unfold_hazards(review, FOLD_IGNORED);
}
