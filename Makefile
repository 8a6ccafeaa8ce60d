# Each target first installs whatever it lacks: see scripts/setup.
#
#   make demo         search Fashion-MNIST on the best device
#   make test         the C++ tests, the same under sanitizers, and the Python tests
#   make bench        the benchmark; BENCH_ARGS=--help lists its options
#   make wheel        a self-contained wheel and the sdist, in dist/
#   make wheel-test   search with that wheel in a fresh environment; CHECK_ARGS="--sdist --git"
#   make lint         clang-format, ruff, mypy and clang-tidy
#   make format       rewrite the sources as lint wants them
#   make clean        remove the builds and the virtual environment
#
# PYTHON chooses the interpreter of .venv, and CMAKE_ARGS adds options to the release build.

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export CTEST_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

CXX_SOURCES = $(shell find bench examples include python src tests \
                -name '*.h' -o -name '*.cc' -o -name '*.cuh' -o -name '*.cu')

.PHONY: demo test bench wheel wheel-test lint format clean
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

bench:
	scripts/setup bench
	.venv/bin/cmake --build build/release --target nearfield_bench_threads
	.venv/bin/python -m bench $(BENCH_ARGS)

wheel:
	scripts/setup wheel
	.venv/bin/python scripts/package.py

wheel-test: wheel
	.venv/bin/python scripts/check_package.py $(CHECK_ARGS)

lint:
	scripts/setup lint
	@clang-format-19 --dry-run --Werror $(CXX_SOURCES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/python scripts/tidy.py

format:
	scripts/setup lint
	@clang-format-19 -i $(CXX_SOURCES)
	.venv/bin/ruff check --fix-only
	.venv/bin/ruff format

clean:
	rm -rf build dist .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache
