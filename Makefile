# Each target first installs whatever it lacks: see scripts/setup.
#
#   make demo         search Fashion-MNIST on the best device
#   make test         the C++ tests, the same under sanitizers, and the Python tests
#   make test-text    test the last build with a real embedding model; installs PyTorch
#   make bench        the benchmark; BENCH_ARGS=--help lists its options
#   make wheel        a self-contained wheel and the sdist, in dist/
#   make wheel-test   search with that wheel in a fresh environment; CHECK_ARGS="--sdist --git"
#   make test-on      the C++ and Python tests on your own GPU: DEVICE=cuda, hip or vulkan
#   make hip-test     compile the back end for AMD's GPUs
#   make portability  the slow checks: every GPU, large shapes under sanitizers, each x86 target,
#                     aarch64, CUDA 12 and Windows
#   make soak         ten minutes of writes and searches, checked against a model: DEVICE, SOAK_ARGS
#   make fuzz         libFuzzer on each parser, for FUZZ_SECONDS
#   make coverage     the lines of C++ that the tests reach
#   make lint         `make style` (clang-format, ruff and mypy) and `make tidy` (clang-tidy)
#   make format       rewrite the sources as lint wants them
#   make stubs        regenerate the type stubs, after a change in python/bindings
#   make clean        remove the builds and the virtual environment
#
# The targets build for this machine's GPUs, if it has any; GPUS=all builds for every supported
# GPU, as a wheel always does. PYTHON chooses the interpreter of .venv, and CMAKE_ARGS adds options
# to the release build.

export GPUS ?= native
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export CTEST_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

CXX_SOURCES = $(shell find bench examples include python semantics src tests \
                -name '*.h' -o -name '*.cc' -o -name '*.cuh' -o -name '*.cu')
# clang-format formats GLSL as if it were C++.
SHADERS = $(wildcard src/backends/vulkan/shaders/*.comp src/backends/vulkan/shaders/*.glsl)

.PHONY: demo test test-text test-on hip-test portability soak fuzz coverage bench wheel wheel-test \
        lint style tidy format stubs clean
.NOTPARALLEL:

demo:
	scripts/setup demo
	.venv/bin/nearfield demo

test:
	scripts/setup test
	.venv/bin/cmake --build build/release
	.venv/bin/ctest --test-dir build/release --output-on-failure --no-tests=error
	.venv/bin/cmake --preset sanitize
	.venv/bin/cmake --build --preset sanitize
	.venv/bin/ctest --preset sanitize
	.venv/bin/pytest

test-text:
	scripts/setup text
	NEARFIELD_TEST_DOWNLOADS=1 OMP_NUM_THREADS=1 build/text/bin/pytest tests/python/test_real_model.py

test-on: export CMAKE_ARGS += $(if $(filter hip%,$(DEVICE)),-DNEARFIELD_HIP=ON -DNEARFIELD_CUDA=OFF)
test-on: export NEARFIELD_TEST_DEVICES = $(or $(DEVICE),$(error set DEVICE to cuda, hip or vulkan))
test-on:
	scripts/setup test
	.venv/bin/cmake --build build/release
	build/release/tests/cpp/nearfield_tests --gtest_brief=1 --gtest_filter=-Large.*
	.venv/bin/pytest

hip-test:
	scripts/setup hip
	scripts/portability hip

portability:
	scripts/setup hip
	scripts/setup portability
	scripts/portability amd cuda sanitize x86 aarch64 cuda12 windows

soak:
	scripts/setup test
	cd tests && python -m soak --device $(or $(DEVICE),cpu) $(SOAK_ARGS)

fuzz:
	scripts/setup fuzz
	scripts/fuzz $(or $(FUZZ_SECONDS),180)

coverage:
	scripts/setup coverage
	.venv/bin/python scripts/coverage.py

bench:
	scripts/setup bench
	.venv/bin/cmake --build build/release --target nearfield_bench_threads
	.venv/bin/python -m bench $(BENCH_ARGS)

# The wheel shares the release build only if that is for all GPUs, or each would undo the other.
wheel:
	scripts/setup wheel
	.venv/bin/python scripts/package.py build/$(if $(filter all,$(GPUS)),release,wheel)

wheel-test: wheel
	.venv/bin/python scripts/check_package.py $(CHECK_ARGS)

lint: style tidy

style:
	scripts/setup lint
	@clang-format-19 --dry-run --Werror $(CXX_SOURCES) $(SHADERS)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

tidy:
	scripts/setup lint
	.venv/bin/python scripts/tidy.py

format:
	scripts/setup lint
	@clang-format-19 -i $(CXX_SOURCES) $(SHADERS)
	.venv/bin/ruff check --fix-only
	.venv/bin/ruff format

stubs:
	scripts/setup stubs
	.venv/bin/python scripts/stubs.py
	.venv/bin/ruff format python/nearfield/_core.pyi python/nearfield/semantics/_native.pyi

clean:
	rm -rf build dist .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache
