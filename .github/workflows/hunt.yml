# Hunts for faults in graphs and kernels that no earlier run has seen. See docs/hunting.md.
name: Hunt

on:
  schedule:
    - cron: "43 4 * * 6"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: hunt

jobs:
  hunt:
    name: ${{ matrix.among }}, shard ${{ matrix.shard }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        among: [graphs, kernels]
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: tool
          persist-credentials: false
      - uses: ./tool/.github/actions/install
      - name: Generate, run and reduce
        shell: bash
        env:
          AMONG: ${{ matrix.among }}
          OPTION_SHARD: ${{ matrix.shard }}/4
          OPTION_SEED: ${{ github.run_number }}
        run: with-options tvm-matrix hunt --cell 'tvm27-*' "--$AMONG" 5000 --mode cross --engine local --out hunt
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: hunt-${{ matrix.among }}-${{ matrix.shard }}
          path: hunt
          overwrite: true
