"""The hunt among generated kernels with random schedules."""
