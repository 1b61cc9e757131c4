# Build from the repository's root: docker build -f compose/Dockerfile .
FROM python:3.11-slim AS base
ENV PATH=/opt/twincore/bin:$PATH \
    TWINCORE_MODELS=/opt/models

FROM base AS build
COPY . /source
RUN python -m venv /opt/twincore \
    && pip install --no-cache-dir --disable-pip-version-check '/source[server]'
# The download stays in this stage. Only the converted models go on: the guard's, and the one that
# a deployment of the first release embeds with until it is reindexed.
RUN python -c 'import twincore_encoders as e; e.load(e.GUARD_MODEL); e.load(e.DEFAULT_MODEL)' \
    && chmod -R a+rX /opt/models

FROM base
# A new named volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 10001 twincore \
    && useradd --uid 10001 --gid 10001 --create-home twincore \
    && install -d -o twincore -g twincore /var/lib/twincore/checkpoints
COPY --from=build /opt/twincore /opt/twincore
COPY --from=build /opt/models /opt/models
ENV HF_HUB_OFFLINE=1 \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/twincore
EXPOSE 8750
ENTRYPOINT ["twincore"]
CMD ["serve", "--host", "0.0.0.0"]
