"""What runs inside the private namespaces: the phones, their cables and the adb server. Linux only."""
