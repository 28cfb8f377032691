PYTHON ?= python$(shell cat .python-version)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Quarto from PATH, or else from conda-forge.
QUARTO_ENV := $(CURDIR)/.tools/quarto
WITH_QUARTO := $(if $(shell command -v quarto),,micromamba run -p $(QUARTO_ENV))
SOURCES := nbs spectral_ssnc
NOTEBOOKS ?= $(wildcard nbs/*.ipynb)

.PHONY: demo test lint export in-step notebooks figures studies site browser installs oldest

demo: .venv/ready  ## label handwritten digits from 2 % of their labels
	ssnc demo

test: .venv/ready  ## run the notebooks' checks, then the tests
	MPLBACKEND=Agg SSNC_STUDIES=check nbdev-test --n-workers 0
	pytest

lint: .venv/ready
	ruff check .
	ruff format --check .
	mypy

export: .venv/ready  ## write the package from the notebooks
	find spectral_ssnc -name '*.nb[ic]' -delete  # numba's cache misses changes in other modules
	ruff format --quiet nbs
	nbdev-clean
	nbdev-export

in-step: .venv/ready  ## fail if the committed package is not what the notebooks export
	find spectral_ssnc -name '*.py' -delete
	nbdev-clean
	nbdev-export
	@test -z "$$(git status --porcelain -- $(SOURCES))" || { git status --short -- $(SOURCES); exit 1; }

notebooks: export  ## renew the stored outputs and figures; NOTEBOOKS=… picks some
	env -u MPLBACKEND jupyter execute --inplace $(NOTEBOOKS)  # with another backend, no figure is stored
	nbdev-clean

figures:  ## redraw the studies from their stored tables
	$(MAKE) notebooks NOTEBOOKS="$(wildcard nbs/6*.ipynb)"

studies: .venv/ready  ## recompute the studies; STUDY=… picks one, and FULL=1 takes the papers' whole grids
	SSNC_STUDIES=$(if $(FULL),full,compute) python tools/recompute.py $(STUDY)
	$(if $(STUDY),,rm -rf studies/.scratch)
	$(MAKE) figures

site: .venv/ready $(if $(WITH_QUARTO),$(QUARTO_ENV))  ## build the site in _docs
	rm -rf _proc
	PYTHONPATH=$(CURDIR)/tools $(WITH_QUARTO) nbdev-docs --n-workers 0
	python tools/check_site.py _docs

browser: .venv/ready  ## test the built site in the Chromium on PATH, or in the one that SSNC_CHROMIUM names
	SSNC_SITE=_docs pytest tests/test_site.py

installs: .venv/ready  ## run the demo from a wheel, an sdist and git, each read-only and outside the checkout
	tools/check_install.sh

oldest: .venv/ready  ## run the tests on the oldest versions of the dependencies
	tools/check_install.sh oldest

.venv/ready: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[studies,cluster,text,dev]'
	touch $@

$(QUARTO_ENV):
	micromamba create --yes --quiet --prefix $@ --channel conda-forge quarto=1.9.38
