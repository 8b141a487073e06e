"""`python -m fracpool_cli`."""

from fracpool_cli.cli.main import run

if __name__ == "__main__":
    run()
