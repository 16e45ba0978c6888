FROM python:3.15-slim
WORKDIR /app
COPY pyproject.toml README.md LICENSE ./
COPY src ./src
RUN pip install --no-cache-dir ".[postgres]"
RUN useradd heedful && install -d -o heedful /data
USER heedful
WORKDIR /data
VOLUME /data
# Kernels are compiled for the machine at the first start, and kept for the next.
ENV NUMBA_CACHE_DIR=/data/kernels
EXPOSE 8000
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["heedful"]
CMD ["serve", "site.heedful", "--create", "--host", "0.0.0.0", "--port", "8000"]
