FROM python:3.13-slim
COPY server.py /app/
USER 10001
CMD ["python", "-u", "/app/server.py"]
