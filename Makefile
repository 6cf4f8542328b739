# For Sparkler's users, who expect make. One build serves CPUs and GPUs, so USE_GPU changes nothing here.
.PHONY: all clean

all:
	scripts/install-build-tools.sh
	scripts/build.sh

clean:
	cargo clean --release
	find . -maxdepth 1 -xtype l -delete
