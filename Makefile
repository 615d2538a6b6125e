BIN := .venv/bin
VERSION := $(shell sed -n 's/^appVersion: //p' charts/agentrota/Chart.yaml)
PLATFORMS := linux/amd64,linux/arm64
IMAGES := operator session session-open session-tools
DIST := dist
registry = $(or $(REGISTRY:/=),$(error Set REGISTRY, as in: make $@ REGISTRY=registry.example.com/acme))

.PHONY: images chart install generate lint quick test test-all test-newest-python e2e cluster demo down bench chaos
install:
	@hack/install

generate: install
	$(BIN)/python -m agentrota.api.crd
	$(BIN)/python hack/reference.py
	$(BIN)/python hack/form_examples.py
	$(BIN)/python hack/kubernetes_schema.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: lint
	$(BIN)/pytest -q tests/pure

test: WHICH = not slow
test-all: WHICH = slow or not slow
test test-all: lint
	$(BIN)/pytest -q -m "not e2e and ($(WHICH))" -n 3 --dist loadgroup
	hack/e2e -m "$(WHICH)" tests/e2e

test-newest-python: install
	hack/newest-python tests/local/clients tests/pure

e2e: install
	hack/e2e

cluster: install
	hack/cluster up

demo: install
	@hack/demo up

down:
	@hack/demo down
	@hack/cluster down

bench: install
	$(BIN)/python -m bench

chaos: install
	$(BIN)/python -m bench.chaos

# Builds each image for every platform, and pushes it with its SBOM.
images: $(IMAGES:%=image-%)
image-%:
	docker buildx build --platform $(PLATFORMS) --target $* --sbom=true --push \
	  --tag $(registry)/agentrota-$*:$(VERSION) .

# Packages the chart with the images in REGISTRY as its defaults.
chart:
	copy=$$(mktemp -d) && cp -R charts/agentrota/. $$copy \
	  && sed -e 's|repository: agentrota-operator|repository: $(registry)/agentrota-operator|' \
	    -e 's|^  image: ""|  image: $(registry)/agentrota-session:$(VERSION)|' \
	    charts/agentrota/values.yaml >$$copy/values.yaml \
	  && helm package $$copy --destination $(DIST) && rm -r $$copy
