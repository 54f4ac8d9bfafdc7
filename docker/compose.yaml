# docker compose -f docker/compose.yaml run --rm sim     (or: real)
x-nbv: &nbv
  build: {context: .., dockerfile: docker/Dockerfile}
  image: nbv:jazzy
  volumes: ["../out:/scans"]
  init: true
  stop_signal: SIGINT
  stop_grace_period: 1m # to stop the robot and save the scan

services:
  sim:
    <<: *nbv
    network_mode: none # the simulated robot's commands must not reach a real one
    shm_size: 512m
  real:
    <<: *nbv
    profiles: [real]
    network_mode: host
    ipc: host
    environment: [ROS_DOMAIN_ID, RMW_IMPLEMENTATION, ROS_DISCOVERY_SERVER]
    command: [ros2, launch, nbv_bringup, real.launch.py]
