# TOOLKIT_USER="$(id -u):$(id -g)" docker compose run --rm toolkit recipe ulmfit --data rows.csv
services:
  toolkit:
    build: .
    image: toolkit
    command: [recipe, ulmfit, --sizes, 50..300]
    user: ${TOOLKIT_USER:-1000:1000}
    volumes:
      - .:/work
      - cache:/cache
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  cache:
