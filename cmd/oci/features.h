/* What sbx-oci knows, as the specification's "features" document. */
#pragma once

char *features_describe(void);
