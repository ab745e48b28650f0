"""The BPTT course. Each notebook has a source in Markdown, and a module with its checks and the code it provides."""
