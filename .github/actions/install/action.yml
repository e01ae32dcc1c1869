name: Install tvm-matrix
description: Puts tvm-matrix, from the checkout in tool/, and the workflows' scripts on the path.

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        working-directory: tool
        enable-cache: false
    - shell: bash
      working-directory: tool
      run: | # zizmor: ignore[github-env] both folders are this project's own, at the workflow's commit
        uv venv --python 3.12 "$RUNNER_TEMP/tvm-matrix"
        uv pip install --python "$RUNNER_TEMP/tvm-matrix" --compile-bytecode .
        printf '%s\n' "$RUNNER_TEMP/tvm-matrix/bin" "$PWD/.github/bin" >>"$GITHUB_PATH"
