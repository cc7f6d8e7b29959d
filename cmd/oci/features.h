/* What sbx-oci supports, as the specification's "features" document. */
#pragma once

char *features_describe(void);
