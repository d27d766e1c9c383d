"""Settings of the weather station."""

import os

POLL_SECONDS: int = 45
SENSOR_PORT = "/dev/ttyUSB0"
LOG_RAW_FRAMES = False


def data_folder():
    return os.environ.get("STATION_DATA", "readings")
