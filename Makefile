# Every target sets up what it needs inside the checkout: the conda-forge environment, then the build.
SHELL := bash
ENV := $(CURDIR)/.env
JOBS ?= $(shell nproc)
# Sources that are compiled as one. Many make the first build quick, and 1 makes a rebuild quick.
JOIN ?= 24
MICROMAMBA_URL ?= https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
MICROMAMBA_SHA256 := 366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
PLATFORM := $(shell uname -sm)
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
ifeq ($(CONDA),)
CONDA := .micromamba/micromamba
DOWNLOADED := $(CONDA)
endif

export PATH := $(ENV)/bin:$(PATH)
export CONDA_PREFIX := $(ENV)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime

SOURCES = $(shell find cmake core models inference train python tests examples -name fixtures -prune -o \( -name '*.cpp' -o -name '*.h' \) -print)
CMAKE_FLAGS = -G Ninja -DCMAKE_PREFIX_PATH="$(ENV)" -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
# LibTorch does the arithmetic, so -O1 costs no speed and builds sooner; CMakeLists.txt raises it for our own loops.
BUILD_FLAGS := -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DCMAKE_LINKER_TYPE=LLD \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_FLAGS="-Xclang -fno-pch-timestamp" \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=$(JOIN)
RECIPES ?= $(basename $(notdir $(wildcard recipes/*.toml)))
DEMO_STRATEGIES := vimco,rws,wake-sleep,rloo,reinforce,gumbel-st,straight-through

.PHONY: program cuda demo python test test-python test-install test-sanitizers test-docs \
  lint format matrix fuzz bench bench-jobs bench-steps reproduce weights package clean

program: build/build.ninja
	cmake --build build -j $(JOBS) --target lvzoo_program

# CONDA_OVERRIDE_CUDA lets a machine with no driver build for one that has it. LibTorch tells nvcc to use our Clang,
# which nvcc refuses, so a later flag names GCC.
cuda: ENV := $(CURDIR)/.env-cuda
cuda: export CONDA_OVERRIDE_CUDA ?= 12.9
cuda: export NVCC_APPEND_FLAGS := -ccbin=x86_64-conda-linux-gnu-g++
cuda: .env-cuda/ready
	PATH="$(ENV)/bin:$$PATH" cmake -B build-cuda $(CMAKE_FLAGS) $(BUILD_FLAGS) \
	  -DCMAKE_CUDA_COMPILER="$(ENV)/bin/nvcc" -DCUDA_TOOLKIT_ROOT_DIR="$(ENV)/targets/x86_64-linux" -DTORCH_CUDA_ARCH_LIST=8.0
	PATH="$(ENV)/bin:$$PATH" cmake --build build-cuda -j $(JOBS) --target $(or $(TARGET),lvzoo_program)

demo: program
	build/lvzoo compare --model bernoulli-vae --latent 10 --hidden 32 --data digits --inference $(DEMO_STRATEGIES) \
	  --seeds 14 --out runs/demo --force

test: build/build.ninja
	cmake --build build -j $(JOBS)
	$(if $(DATA),DATA="$(abspath $(DATA))") ctest --test-dir build -j $(JOBS) --output-on-failure

# The wheel stays in build-python/wheel, or with PYTHON in a folder of build-wheels that is named after its versions.
ifeq ($(origin PYTHON),command line)
python: VERSIONS = $(shell "$(PYTHON)" -c "import sys, torch; print(f'{sys.implementation.cache_tag}-torch-{torch.__version__}')")
python:
	$(call install_wheel,$(or $(VERSIONS),$(error $(PYTHON) cannot import torch; install PyTorch there first)))
else
python: program .env-python/ready
	rm -rf build-python/wheel
	CC=clang CXX=clang++ .env-python/bin/python -m pip wheel --quiet --no-build-isolation --no-deps -w build-python/wheel . \
	  -C build-dir=build-python/cmake -C cmake.define.LVZOO_BUILD="$(CURDIR)/build" \
	  -C cmake.define.CMAKE_PREFIX_PATH="$(ENV)" -C cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache
	.env-python/bin/python -m pip install --quiet --no-deps --force-reinstall --root-user-action=ignore build-python/wheel/*.whl
endif

define install_wheel
	rm -rf build-wheels/$1/*.whl
	"$(PYTHON)" -m pip wheel --no-deps -w build-wheels/$1 . -C build-dir=build-wheels/$1/cmake
	"$(PYTHON)" -m pip install --quiet --no-deps --force-reinstall build-wheels/$1/*.whl
	"$(PYTHON)" -m pip install --quiet numpy
endef

test-python: python
	.env-python/bin/python -m pytest -q -p no:cacheprovider tests/train/export tests/python

test-install: package
	tests/install/run
	CONDA="$(abspath $(CONDA))" tests/install/wheel

# LibTorch keeps its caches until the process ends, which is no leak of ours.
test-sanitizers: .env/ready
	cmake -S tests/sanitizers -B build-sanitizers $(CMAKE_FLAGS) -DCMAKE_CXX_COMPILER_LAUNCHER=ccache --log-level=ERROR
	cmake --build build-sanitizers -j $(JOBS)
	ASAN_OPTIONS=detect_leaks=0 build-sanitizers/kernel_tests --rng-seed 1

test-docs: python
	tests/docs/run

# clang-tidy walks all of LibTorch's headers for each file that it is given, so it gets the files joined.
lint: .env/ready .env-python/ready
	clang-format --dry-run --Werror $(SOURCES)
	cmake -B build-lint $(CMAKE_FLAGS) -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
	  -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON --log-level=ERROR
	{ sed -n 's/.*"file": "\(.*\)".*/\1/p' build-lint/compile_commands.json | grep -v '/embedded.cpp$$\|/source_digest.cpp$$' | sort; \
	  find examples tests/fuzz -name '*.cpp'; } | \
	  xargs -d '\n' -P $(JOBS) -n 1 clang-tidy --quiet -p build-lint --extra-arg=-I"$(CURDIR)" \
	  --extra-arg=-I"$(CURDIR)/build-lint/include"
	sed 's,.*,#include "&"  // NOLINT(bugprone-suspicious-include),' <(ls "$(CURDIR)"/python/bindings/*.cpp) > build-lint/bindings.cpp
	clang-tidy --quiet build-lint/bindings.cpp -- -std=c++20 -Ibuild-lint/include \
	  $(addprefix -isystem ,.env/include/torch/csrc/api/include .env-python/include $(wildcard .env-python/include/python3*))
	.env-python/bin/ruff check .
	.env-python/bin/ruff format --check .
	.env-python/bin/python -m mypy
	.env-python/bin/python -m pytest -q -p no:cacheprovider tests/layout

package: program
	cd build && cpack

BENCH_DATA = "$(or $(DATA),$(error give DATA=FOLDER; see bench/README.md))"
bench:
	$(MAKE) -j 1 bench-jobs bench-steps

bench-jobs: python .env-peers/ready .env-jax/ready
	.env-peers/bin/python bench/jobs/job_ratios.py $(BENCH_DATA) $(WHOLE_JOBS)

bench-steps: program .env-peers/ready .env-jax/ready
	.env-peers/bin/python bench/ratios.py $(BENCH_DATA) $(WORKLOADS)

# Recipes name their data as data/..., and the runs that they start from by name. A finished run is kept.
reproduce: $(foreach recipe,$(RECIPES),runs/reproduce/$(recipe)/result$(if $(filter compare-%,$(recipe)),s).json)

define link_data
	mkdir -p runs/reproduce
	ln -sfn "$$(realpath "$(or $(DATA),$(error give DATA=FOLDER; see docs/results.md))")" runs/reproduce/data
endef

runs/reproduce/%/results.json: | program
	$(link_data)
	cd runs/reproduce && ../../build/lvzoo compare --config ../../recipes/$*.toml --out $*

runs/reproduce/%/result.json: | program
	$(link_data)
	cd runs/reproduce && if [ -f $*/config.json ]; then ../../build/lvzoo resume $*; \
	  else ../../build/lvzoo train --config ../../recipes/$*.toml --out $*; fi

runs/reproduce/rnnlm-mixture/result.json: | runs/reproduce/mixture/result.json
runs/reproduce/ptb-rnnlm-mixture/result.json: | runs/reproduce/ptb-mixture/result.json
runs/reproduce/sbn-200-best/result.json: | runs/reproduce/sbn-200-vimco/result.json
runs/reproduce/sbn-3x200/result.json: | runs/reproduce/sbn-3x200-guide/result.json
runs/reproduce/sbn-lateral/result.json: | runs/reproduce/sbn-3x200-guide/result.json
runs/reproduce/sbn-deep-best/result.json: | runs/reproduce/sbn-lateral/result.json
runs/reproduce/vae-reparam-long/result.json: | runs/reproduce/vae-reparam/result.json
runs/reproduce/vae-dreg/result.json: | runs/reproduce/vae-reparam-long/result.json
runs/reproduce/vae/result.json: | runs/reproduce/vae-dreg/result.json

# Reports show the data, so they stay behind, as do checkpoints and this machine's paths.
weights: $(patsubst weights/%/config.json,runs/reproduce/%/result.json,$(wildcard weights/*/config.json))
	for run in $(^D); do cp $$run/{*.json,metrics.jsonl,{model,baseline}.safetensors} weights/$${run##*/}; done
	sed -i 's|$(CURDIR)/runs/reproduce/||; s|$(CURDIR)/||' weights/*/config.json

matrix: program
	sed -i '/^|/,$$d' docs/matrix.md
	build/lvzoo list >> docs/matrix.md

fuzz: .env/ready
	tests/fuzz/run build-fuzz $(or $(SECONDS),300)

format: .env/ready
	clang-format -i $(SOURCES)

clean:
	rm -rf build build-*

build/build.ninja: .env/ready
	cmake -B build $(CMAKE_FLAGS) $(BUILD_FLAGS)

define require_platform
	@[ "$(PLATFORM)" = "Linux x86_64" ] || { echo "This Makefile sets up Linux on x86-64, and this is $(PLATFORM)." \
	  "To build with your own LibTorch, see docs/extending.md." >&2; exit 1; }
endef

define create_environment
	$(require_platform)
	rm -rf "$(@D)"
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create --quiet --prefix "$(CURDIR)/$(@D)" --file $<
	touch $@
endef

.env/ready: environment.yml | $(DOWNLOADED)
	$(create_environment)

.env-python/ready: environment-python.yml | $(DOWNLOADED)
	$(create_environment)

.env-wheel/ready: environment-wheel.yml | $(DOWNLOADED)
	$(create_environment)

.env-cuda/ready: environment-cuda.yml | $(DOWNLOADED)
	$(create_environment)

.env-peers/ready: bench/environment.yml | $(DOWNLOADED)
	$(create_environment)

.env-jax/ready: bench/environment-jax.yml | $(DOWNLOADED)
	$(create_environment)

.micromamba/micromamba:
	$(require_platform)
	mkdir -p $(@D)
	curl --fail --location --silent --show-error --output $@.part "$(MICROMAMBA_URL)"
	echo "$(MICROMAMBA_SHA256)  $@.part" | sha256sum --check --quiet
	chmod +x $@.part
	mv $@.part $@
