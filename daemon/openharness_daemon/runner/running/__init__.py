"""Takes a job through its stages, and launches its teammates."""
