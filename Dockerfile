FROM python:3.13-slim-trixie AS build
RUN python -m venv /opt/pawlwork
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN --mount=type=cache,target=/var/cache/pip \
    /opt/pawlwork/bin/pip install --cache-dir /var/cache/pip -c constraints.txt '.[knowledge,cluster]'

# The embedder is part of the image, so that no pod downloads it.
ARG EMBEDDER=all-MiniLM-L6-v2
RUN HF_HOME=/opt/models /opt/pawlwork/bin/pawl kb init template embedding --embedder "$EMBEDDER" \
    && chmod -R a+rX /opt/models

FROM python:3.13-slim-trixie
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git git-lfs make tini \
    && git lfs install --system --skip-repo \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/pawl pawl
COPY --from=build /opt /opt
# Last on PATH, so that a project's `python` and `pip` are not Pawlwork's own.
ENV PATH=$PATH:/opt/pawlwork/bin HF_HOME=/opt/models
USER 10001:10001
WORKDIR /var/lib/pawl
# tini reaps the processes that a run's commands leave behind.
ENTRYPOINT ["tini", "--"]
CMD ["pawl", "--help"]
