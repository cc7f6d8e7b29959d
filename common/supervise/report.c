#include "supervise/report.h"

#include "base/json-write.h"
#include "base/units.h"

enum { REPORT_VERSION = 1 };

static void put_integer_if(struct json_writer *json, const char *key, bool known, int64_t value)
{
    if (known)
        json_put_integer(json, key, value);
    else
        json_put_null(json, key);
}

static void put_seconds_if(struct json_writer *json, const char *key, bool known, usec_t value)
{
    if (known)
        json_put_seconds(json, key, value);
    else
        json_put_null(json, key);
}

static void put_limit(struct json_writer *json, const char *key, uint64_t value)
{
    put_integer_if(json, key, value, (int64_t)value);
}

static void put_enforced(struct json_writer *json, const struct enforced *enforced)
{
    AUTO_FREE char *cpus = format_thousandths(enforced->cpus);

    json_open_object(json, "enforced");
    json_put_bool(json, "seccomp", enforced->by_init.seccomp);
    json_put_bool(json, "landlock", enforced->by_init.landlock);
    json_put_bool(json, "sockets", enforced->by_init.sockets);
    put_limit(json, "memory", enforced->memory);
    json_put_bool(json, "memory_sampled", enforced->memory_sampled);
    put_limit(json, "pids", enforced->pids);
    if (enforced->cpus)
        json_put_number(json, "cpus", cpus);
    else
        json_put_null(json, "cpus");
    put_limit(json, "disk", enforced->disk);
    json_put_bool(json, "disk_sampled", enforced->disk_sampled);
    put_limit(json, "tmp", enforced->tmp);
    put_limit(json, "io_bps", enforced->io_bps);
    put_limit(json, "max_output", enforced->max_output);
    put_seconds_if(json, "timeout", enforced->timeout, enforced->timeout);
    put_seconds_if(json, "cpu_time", enforced->cpu_time, enforced->cpu_time);
    put_seconds_if(json, "idle_timeout", enforced->idle_timeout, enforced->idle_timeout);
    json_close_object(json);
}

static void put_labels(struct json_writer *json, const struct strings *labels)
{
    json_open_object(json, "labels");
    for (size_t i = 0; i < labels->count; i++) {
        AUTO_FREE char *key = xstrndup(labels->items[i], strcspn(labels->items[i], "="));

        json_put_string(json, key, strings_lookup(labels, key));
    }
    json_close_object(json);
}

static void put_outcome(struct json_writer *json, const struct outcome *outcome)
{
    const struct ending *ending = &outcome->ending;
    const char *scope = outcome->peak_of_all ? "sandbox" : "process";

    json_put_string(json, "verdict", verdict_name(ending->verdict));
    json_put_integer(json, "status", outcome_status(outcome));
    put_integer_if(json, "exit_code", ending->verdict == VERDICT_EXITED, ending->exit_code);
    put_integer_if(json, "signal", ending->signal, ending->signal);
    json_put_string(json, "error", ending->verdict == VERDICT_ERROR ? outcome->error.text : NULL);
    put_seconds_if(json, "wall_seconds", outcome->started, outcome->wall);
    put_seconds_if(json, "cpu_seconds", outcome->started, outcome->cpu);
    put_integer_if(json, "peak_memory_bytes", outcome->started, (int64_t)outcome->peak_memory);
    json_put_string(json, "peak_memory_scope", outcome->started ? scope : NULL);
}

static void put_denials(struct json_writer *json, const struct denials *denials)
{
    json_open_array(json, "denied");
    for (size_t i = 0; i < denials->count; i++) {
        const struct denial *denial = &denials->items[i];

        json_open_object(json, NULL);
        json_put_string(json, "kind", denial_kind_name(denial->kind));
        json_put_string(json, "target", denial->target);
        json_put_integer(json, "count", (int64_t)denial->count);
        json_put_string(json, "grant", denial->grant);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_connections(struct json_writer *json, const struct connections *connections)
{
    json_open_array(json, "connections");
    for (size_t i = 0; i < connections->count; i++) {
        const struct traffic_entry *entry = &connections->items[i];

        json_open_object(json, NULL);
        json_put_string(json, "host", entry->place.host);
        json_put_integer(json, "port", entry->place.port);
        json_put_integer(json, "count", (int64_t)entry->totals.count);
        json_put_integer(json, "bytes_sent", (int64_t)entry->totals.sent);
        json_put_integer(json, "bytes_received", (int64_t)entry->totals.received);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_changes(struct json_writer *json, const struct change_list *changes)
{
    json_open_array(json, "changes");
    for (size_t i = 0; changes && i < changes->count; i++) {
        json_open_object(json, NULL);
        json_put_string(json, "op", change_op_name(changes->items[i].op));
        json_put_string(json, "path", changes->text + changes->items[i].path);
        json_close_object(json);
    }
    json_close_array(json);
}

char *report_format(const struct policy *policy, const char *id, const struct engine *engine,
                    const struct outcome *outcome)
{
    struct json_writer *json = json_start(false);

    json_open_object(json, NULL);
    json_put_integer(json, "version", REPORT_VERSION);
    json_put_string(json, "id", *id ? id : NULL);
    json_put_string(json, "name", policy->name);
    json_put_string(json, "tier", engine ? tier_name(engine->tier) : NULL);
    if (engine && engine->describe)
        engine->describe(json);
    json_put_string(json, "image", outcome->image);
    json_put_strings(json, "command", policy->command);
    put_labels(json, &policy->labels);
    put_outcome(json, outcome);
    put_enforced(json, &outcome->enforced);
    put_denials(json, &outcome->denials);
    put_connections(json, &outcome->connections);
    json_put_strings(json, "hidden", outcome->hidden.paths.items);
    json_put_strings(json, "set_aside", outcome->set_aside.paths.items);
    put_changes(json, outcome->changes);
    json_put_bool(json, "kept", outcome->is_kept);
    json_put_bool(json, "truncated",
                  outcome->denials.truncated || outcome->connections.truncated ||
                      outcome->set_aside.count > outcome->set_aside.paths.count ||
                      (outcome->changes && outcome->changes->truncated));
    json_close_object(json);
    return json_finish(json);
}
