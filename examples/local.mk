examplesdir = $(pkgdatadir)/examples
dist_examples_DATA = %D%/containerd.toml %D%/job.yaml %D%/podman.conf %D%/runtime-class.yaml
