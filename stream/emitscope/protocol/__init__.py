"""What travels over the sockets, who may use them, and the client."""
