"""Questions about the network itself: importance, communities, embeddings and links."""
