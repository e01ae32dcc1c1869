# Every image is one layer on its parent: glibc, tools, Python, torch, the stack, the harness, a patch.
# The host installs each layer for the cell's platform, from the locks beside this file, and sends it as
# layer.tar. So nothing is pulled, and nothing runs during a build, under emulation or otherwise.
ARG PARENT=scratch
FROM ${PARENT}
ADD layer.tar /
USER 65534:65534
