"""pyserial imports the handler of a URL by its name, which PyInstaller cannot see."""

hiddenimports = [f"serial.urlhandler.protocol_{name}" for name in ("hwgrep", "rfc2217", "socket", "spy")]
