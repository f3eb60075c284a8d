"""What an agent provides so that it can be set up, and run as a teammate within permissions."""
