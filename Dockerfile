FROM python:3.11-slim

WORKDIR /source
COPY requirements.lock pyproject.toml README.md LICENSE ./
COPY conflict conflict
COPY storage storage
COPY pipeline pipeline
COPY workers workers
COPY factfold factfold
RUN pip install --no-cache-dir --constraint requirements.lock . \
    && useradd --uid 10001 --create-home factfold \
    && install --directory --owner factfold /cache

ENV FACTFOLD_CACHE=/cache HF_HOME=/cache/huggingface FACTFOLD_HTTP_HOST=0.0.0.0
USER 10001
WORKDIR /home/factfold
EXPOSE 8642
CMD ["factfold", "serve"]
