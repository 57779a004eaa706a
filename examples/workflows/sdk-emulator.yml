# Tests a model on real Android, in the SDK's emulator.
# Copy this file to .github/workflows/, and set EDGE to the git URL or the path of edge.
name: Model on Android emulators

on: [push, pull_request]

permissions:
  contents: read

env:
  EDGE: git+https://github.com/OWNER/edge

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    continue-on-error: ${{ matrix.api == '37.0' }} # This image is reported not to boot on some runners.
    strategy:
      fail-fast: false
      matrix:
        include:
          - { api: 28, target: default } # The last on which programs start directly.
          - { api: 29, target: default } # The first on which they start through the linker.
          - { api: 36, target: google_apis }
          - { api: 36, target: google_apis_ps16k } # 16 KB pages.
          - { api: "37.0", target: google_apis_ps16k }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: pip install "$EDGE" pytest pytest-xdist
      - name: Open KVM to the emulator
        run: sudo chmod 666 /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api }}
          target: ${{ matrix.target }}
          arch: x86_64 # The default is 32-bit, which edge does not run on.
          script: pytest --edge-device all --junitxml results.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.api }}-${{ matrix.target }}
          path: results.xml
