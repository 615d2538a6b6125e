name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      # hack/install needs Debian's browsers, and the end-to-end tests run a kubelet.
      image: python:3.11-bookworm
      options: --privileged --init --shm-size 1g
      # containerd and buildah cannot keep their layers on the container's own overlay file system.
      volumes: [/var/lib/containers, /root/.cache, /var/tmp, /tmp]
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade test builds the last release from the history.
          fetch-depth: 0
          persist-credentials: false
      - run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # A release also runs the slow tests.
      - run: make test${{ github.ref_type == 'tag' && '-all' || '' }}
        env:
          XDG_CACHE_HOME: /root/.cache
      - run: make test-newest-python
        env:
          XDG_CACHE_HOME: /root/.cache
