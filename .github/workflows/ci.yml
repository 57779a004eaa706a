name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The whole suite, on virtual phones. Tests that read the corpus of real models are skipped.
  suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: python:3.14-bookworm
      options: --privileged # For user namespaces.
    steps:
      - uses: actions/checkout@v4
      - name: Allow user namespaces, which Ubuntu's kernel restricts
        run: |
          setting=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          if [ -e "$setting" ]; then echo 0 > "$setting"; fi
      - run: git config --global --add safe.directory "$PWD"
      # `make test` would skip the tests of phones if this failed.
      - run: make .venv/installed-dev && .venv/bin/edge emulator setup
      - run: make test

  android:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    continue-on-error: ${{ matrix.api == '37.0' }} # This image is reported not to boot on some runners.
    strategy:
      fail-fast: false
      matrix:
        include:
          - { api: 28, target: default }
          - { api: 29, target: default }
          - { api: 36, target: google_apis }
          - { api: 36, target: google_apis_ps16k }
          - { api: "37.0", target: google_apis_ps16k }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: pip install . pytest pytest-xdist
      - name: Open KVM to the emulator
        run: sudo chmod 666 /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api }}
          target: ${{ matrix.target }}
          arch: x86_64
          script: .ci/device-tests
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: android-${{ matrix.api }}-${{ matrix.target }}
          path: device-results
