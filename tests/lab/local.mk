EXTRA_DIST += \
	%D%/apparmor.bats \
	%D%/cgroup-hybrid.bats \
	%D%/cgroup.bash \
	%D%/cgroup.bats \
	%D%/check.bats \
	%D%/cow.bats \
	%D%/guest.bash \
	%D%/guest/init \
	%D%/guest/supervise \
	%D%/guest/systemd/lab.service \
	%D%/host/initramfs.sh \
	%D%/host/kernel.sh \
	%D%/host/qemu.sh \
	%D%/host/shares.sh \
	%D%/kernel.bats \
	%D%/kvm.bats \
	%D%/oci.bats \
	%D%/packages \
	%D%/run \
	%D%/selinux.bats \
	%D%/selinux.cil \
	%D%/systemd-cgroup.bats \
	%D%/systemd-oci.bats
