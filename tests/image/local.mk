EXTRA_DIST += \
	%D%/craft.py \
	%D%/debian \
	%D%/images.bash \
	%D%/import.bats \
	%D%/layers.bats \
	%D%/packages \
	%D%/pull.bats \
	%D%/registry.py \
	%D%/store.bash \
	%D%/store.bats
