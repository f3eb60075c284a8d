"""What an agent provides so that its sessions can be found and read."""
