# Tests a model on two virtual phones. It needs no KVM and no Android SDK.
# Copy this file to .github/workflows/, and set EDGE to the git URL of edge.
name: Model on virtual phones

on: [push, pull_request]

permissions:
  contents: read

env:
  EDGE: git+https://github.com/OWNER/edge

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    container:
      image: python:3.14-bookworm # Virtual phones are made of Debian's packages.
      options: --privileged # For user namespaces.
    steps:
      - uses: actions/checkout@v4
      - name: Allow user namespaces, which Ubuntu's kernel restricts
        run: |
          setting=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          if [ -e "$setting" ]; then echo 0 > "$setting"; fi
      - run: pip install "edge[virtual-nnapi] @ $EDGE" pytest pytest-xdist
      - run: edge emulator setup
      - run: >-
          pytest -n 2 --dist loadgroup --junitxml results.xml
          --edge-device virtual:api=28 --edge-device virtual:api=35,nnapi=sound
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results
          path: results.xml
