# Build from the repository's root: docker build -f deploy/Dockerfile -t navi .
FROM python:3.11-slim

COPY requirements.txt /src/
RUN pip install --no-cache-dir -r /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src \
    && useradd --system --create-home navi \
    && install -d -o navi -m 700 /data

USER navi
ENV NAVI_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["navi"]
CMD ["serve", "--host", "0.0.0.0"]
