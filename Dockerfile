# torch's wheels bring CUDA, so any Debian or Ubuntu with Python 3.11 or later will do.
ARG BASE=python:3.12-slim
FROM ${BASE}

ENV PATH=/opt/toolkit/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1

# The dependencies are gigabytes, so they get a layer that a change to the source leaves alone.
# CUDA names another build of torch than its default, such as cu126. docs/gpu.md has the drivers.
ARG CUDA=""
COPY pyproject.toml constraints.txt /source/
RUN python3 -m venv /opt/toolkit \
    && pip install --constraint /source/constraints.txt uv \
    && uv pip install --no-cache --compile-bytecode --python /opt/toolkit \
        ${CUDA:+"--torch-backend=$CUDA"} --constraints /source/constraints.txt \
        --requirements /source/pyproject.toml --extra cluster

COPY . /source/
# Open to all, so that the two folders also work under `docker run --user`.
RUN pip install --no-deps /source \
    && useradd --uid 1000 --home-dir /cache --no-create-home toolkit \
    && install --directory --mode 1777 /work /cache

# torch asks for the user's name, and an id from --user has none.
ENV HOME=/cache \
    XDG_CACHE_HOME=/cache \
    USER=toolkit \
    LANG=C.UTF-8 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /work
ENTRYPOINT ["toolkit"]
CMD ["--help"]
