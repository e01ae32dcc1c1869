rules:
  self-repository:
    # It asks for `uses: $/...`, which actionlint 1.7.12 rejects. Every `./` here is this project's own code.
    disable: true
