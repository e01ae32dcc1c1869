# Verifies a pull request to TVM on both architectures. See docs/ci.md.
name: Verify

on:
  workflow_call:
    inputs:
      cases:
        description: A folder of cases. Those that the pull request adds or changes are verified.
        type: string
        default: ""
      suites:
        description: Suites, one to a line.
        type: string
        default: ""
      k:
        description: Built-in cases that the change is meant to fix, one to a line.
        type: string
        default: ""
      stacks:
        description: The stacks to verify on, one to a line. By default, the one nearest to the base.
        type: string
        default: ""
      cells:
        description: Cells by name or pattern, one to a line. By default, both architectures.
        type: string
        default: ""
      config:
        description: The path of your configuration.
        type: string
        default: ""
      unconfined:
        description: Run code with the runner's own rights, files and network, where it cannot confine.
        type: boolean
        default: false
      torch-index:
        description: The address of an index of CPU-only torch wheels.
        type: string
        default: ""
      runner:
        description: The label of an x86-64 runner.
        type: string
        default: ubuntu-24.04
      arm-runner:
        description: The label of an Arm runner. If it is empty, AArch64 runs under QEMU.
        type: string
        default: ubuntu-24.04-arm
      name:
        description: The name of the artifact.
        type: string
        default: tvm-matrix-verify

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  TVM_MATRIX_CACHE: ${{ github.workspace }}/cache
  TVM_MATRIX_TORCH_INDEX: ${{ inputs.torch-index }}

jobs:
  # The AArch64 cells, natively. This job gives no verdict: a change is fixed only if it is right on both
  # architectures, so its results go to the next.
  arm:
    name: AArch64
    if: inputs.arm-runner != '' && github.event_name == 'pull_request'
    runs-on: ${{ inputs.arm-runner }}
    timeout-minutes: 120
    steps:
      # GitHub's merge of the pull request into its base, which is the first parent.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: caller
          fetch-depth: 2
          persist-credentials: false
      - name: Check out tvm-matrix at this workflow's commit
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: tool
          persist-credentials: false
      - uses: ./tool/.github/actions/install
      - name: Cache the frozen cases
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: cache/cases
          key: ${{ inputs.name }}-${{ runner.arch }}-cases-${{ hashFiles('tool/harness/**', 'tool/matrix/matrix.toml', 'tool/docker/locks/*') }}
      - name: Lock what has no lock
        working-directory: caller
        env:
          OPTION_CONFIG: ${{ inputs.config }}
        run: with-options tvm-matrix lock --missing
      - name: Verify the change
        working-directory: caller
        env:
          CASES: ${{ inputs.cases }}
          OPTION_SUITE: ${{ inputs.suites }}
          OPTION_K: ${{ inputs.k }}
          OPTION_STACK: ${{ inputs.stacks }}
          OPTION_CELL: ${{ inputs.cells }}
          OPTION_UNCONFINED: ${{ inputs.unconfined }}
          OPTION_CONFIG: ${{ inputs.config }}
        run: verify-pull-request --out "$RUNNER_TEMP/out" || echo "The job Verify gives the verdict."
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ inputs.name }}-aarch64
          path: ${{ runner.temp }}/out
          overwrite: true

  # The x86-64 cells, and the verdict. What the Arm runner has not delivered runs here, under QEMU.
  verify:
    name: Verify
    needs: arm
    if: ${{ !cancelled() }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 120
    steps:
      - name: Refuse other events
        if: github.event_name != 'pull_request'
        run: |
          echo "::error::Only pull_request checks out the change to verify. Call this workflow on that event."
          exit 2
      # GitHub's merge of the pull request into its base, which is the first parent.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: caller
          fetch-depth: 2
          persist-credentials: false
      - name: Check out tvm-matrix at this workflow's commit
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: tool
          persist-credentials: false
      - uses: ./tool/.github/actions/install
      - name: Cache the frozen cases
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: cache/cases
          key: ${{ inputs.name }}-${{ runner.arch }}-cases-${{ hashFiles('tool/harness/**', 'tool/matrix/matrix.toml', 'tool/docker/locks/*') }}
      - name: Lock what has no lock
        working-directory: caller
        env:
          OPTION_CONFIG: ${{ inputs.config }}
        run: with-options tvm-matrix lock --missing
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.name }}-aarch64
          merge-multiple: true
          path: ${{ runner.temp }}/aarch64
      - name: Verify the change
        working-directory: caller
        env:
          CASES: ${{ inputs.cases }}
          OPTION_SUITE: ${{ inputs.suites }}
          OPTION_K: ${{ inputs.k }}
          OPTION_STACK: ${{ inputs.stacks }}
          OPTION_CELL: ${{ inputs.cells }}
          OPTION_UNCONFINED: ${{ inputs.unconfined }}
          OPTION_CONFIG: ${{ inputs.config }}
        run: |
          if [[ -f $RUNNER_TEMP/aarch64/halves.json ]]; then export OPTION_INCLUDE=$RUNNER_TEMP/aarch64; fi
          verify-pull-request --out "$RUNNER_TEMP/out"
      - name: Write the summary
        if: always()
        working-directory: ${{ runner.temp }}
        run: if [[ -f out/summary.md ]]; then cat out/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ inputs.name }}
          path: ${{ runner.temp }}/out
          overwrite: true
