CARGO ?= cargo
PROFILE ?= release
IMAGE ?= localhost/sandbar:dev
ARCHIVE ?= target/image/sandbar.tar

LAB := tests/lab/lab
OLDEST_KUBERNETES := 1.30.3
BINARIES := sandbar-agent sandbar-controller
built = $(or $(CARGO_TARGET_DIR),target)/$(shell rustc --print host-tuple)/$(if $(filter dev,$1),debug,$1)
BUILT = $(call built,$(PROFILE))
# The plugin's features make the dependencies slow to build, but the tests have built them that way already.
PACKAGES = $(if $(filter dev,$(PROFILE)),--workspace,$(addprefix --package=,$(BINARIES) $1))
SCRIPTS = $(shell grep -rlIE --exclude='*.snap*' '^\#(!.*\b(ba)?sh$$| shellcheck shell=)' .ci agent controller manifests tests)
TEST = $(CARGO) test --locked --workspace --no-fail-fast
BESIDE = $(dir $(ARCHIVE))lint-and-simulation.log

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
MAKEFLAGS += --no-print-directory
.DEFAULT_GOAL := help
.PHONY: help image pack push demo test soak test-vm test-real bench lint setup long-build test-build test-labs test-oldest \
	test-simulation generate

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

image: ## Build target/image/sandbar.tar, with no container engine (PROFILE=dev builds sooner)
	$(CARGO) build --locked $(call PACKAGES,$(ALSO)) --profile $(PROFILE) $(BINARIES:%=--bin %) $(ALSO:%=--bin %)
	@$(MAKE) pack

# Packs the binaries as they were last built.
pack:
	@mkdir -p $(dir $(ARCHIVE))
	@root=$$(mktemp -d); trap 'rm -rf "$$root"' EXIT; \
	for binary in $(BINARIES); do strip -o "$$root/$$binary" "$(BUILT)/$$binary"; done; \
	.ci/pack-image "$$root" $(IMAGE) $(ARCHIVE)
	@echo "$(ARCHIVE) holds $(IMAGE)"

push: ## Build the image and push it with skopeo: make push IMAGE=registry.example/sandbar:0.1.0
	@[[ $(IMAGE) != localhost/* ]] || { echo "Say where to: make push IMAGE=registry.example/sandbar:0.1.0" >&2; exit 1; }
	@command -v skopeo >/dev/null || { echo "Install skopeo, or use make image, docker load and docker push" >&2; exit 1; }
	@$(MAKE) image
	skopeo copy $(SKOPEO_FLAGS) oci-archive:$(ARCHIVE) docker://$(IMAGE)

demo: ## Show sandbar at work on a local three-node cluster (needs root; KEEP=1 leaves it running)
	@$(LAB) check
	@$(LAB) setup nodes & setup=$$!; $(MAKE) image PROFILE=demo ALSO=kubectl-sandbar; wait $$setup
	@PATH="$(abspath $(call built,demo)):$$PATH" KEEP=$(KEEP) SANDBAR_IMAGE=$(abspath $(ARCHIVE)) tests/demo

test: ## Install what is missing, then run the lints and all tests (needs root)
	@$(LAB) check
	@LAB_KUBERNETES=$(OLDEST_KUBERNETES) $(LAB) setup & setup=$$!; $(MAKE) test-build; wait $$setup
	@# Labs spend much of their time waiting, so what only computes runs beside them, and prints afterwards.
	@nice $(MAKE) --keep-going lint test-simulation &>$(BESIDE) & beside=$$!; \
	status=0; $(MAKE) --keep-going test-labs test-oldest || status=1; wait $$beside || status=1; cat $(BESIDE); exit $$status

test-labs:
	trap '$(LAB) prune' EXIT; SANDBAR_IMAGE=$(abspath $(ARCHIVE)) $(TEST) --lib --bin kubectl-sandbar --test '[!s]*'

# The main job and the admission policies, on the oldest Kubernetes that the README claims.
test-oldest:
	trap '$(LAB) prune' EXIT; SANDBAR_IMAGE=$(abspath $(ARCHIVE)) LAB_KUBERNETES=$(OLDEST_KUBERNETES) \
	  $(TEST) --test chart --test e2e -- main_job::containerd confinement:: namespaces::a_labelled

test-simulation:
	$(TEST) --test 's*'
	$(TEST) --doc

soak: long-build ## Enable and disable 300 times, with random kills and reboots (needs root; not in CI)
	SANDBAR_IMAGE=$(abspath $(ARCHIVE)) SANDBAR_PATIENCE=300 $(call built,dev)/examples/soak

test-vm: long-build ## Test on a virtual machine, with real power cuts (needs root; not in CI)
	for test in vm thin-pool; do SANDBAR_IMAGE=$(abspath $(ARCHIVE)) SANDBAR_PATIENCE=900 $(call built,dev)/examples/$$test; done

test-real: long-build ## Test a real runtime on a virtual machine: KATA= or GVISOR=ARCHIVE, and CRIO=DIRECTORY (not in CI)
	SANDBAR_IMAGE=$(abspath $(ARCHIVE)) SANDBAR_PATIENCE=1800 $(foreach name,CRIO GVISOR KATA,$(name)=$(abspath $($(name)))) \
	  $(call built,dev)/examples/real

# With --workspace, as the tests are built, so that no dependency is built again with other features.
long-build:
	@$(LAB) check
	@$(MAKE) image
	$(CARGO) build --locked --workspace --examples

# Building the tests builds the binaries too, so the image needs no build of its own.
test-build:
	$(CARGO) build --locked --workspace --bins --tests
	@$(LAB) setup api
	@$(MAKE) pack PROFILE=dev

bench: ## Measure one node and a fleet (needs root; PARTS=node, fleet or a fleet's size picks some)
	@$(LAB) check
	$(LAB) setup nodes bench & setup=$$!; \
	  $(CARGO) build --locked $(call PACKAGES,sandbar-bench) --profile $(PROFILE) $(BINARIES:%=--bin %) \
	  --bin sandbar-bench; wait $$setup
	@$(MAKE) pack
	trap '$(LAB) prune' EXIT; SANDBAR_IMAGE=$(abspath $(ARCHIVE)) $(BUILT)/sandbar-bench $(PARTS)

lint: ## Run rustfmt, shellcheck, actionlint, helm lint and Clippy
	@$(LAB) setup tools
	$(CARGO) fmt --all --check
	shellcheck --external-sources $(SCRIPTS)
	$(if $(wildcard .github/workflows/*),$(LAB) tool actionlint)
	$(LAB) tool helm lint --quiet --strict manifests/chart
	.ci/check-plugin
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	@# The image is built without the plugin's features.
	$(CARGO) check --locked $(BINARIES:%=--package=%)

setup: ## Fetch and build what the lab and the lints need
	$(LAB) setup

generate: ## Remake the CRDs, the values schema, install.yaml and docs/api.md from the types and the chart
	$(CARGO) run --locked --quiet --package sandbar-schema
	manifests/render >manifests/install.yaml
