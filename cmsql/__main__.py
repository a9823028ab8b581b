"""`python -m cmsql`."""

from cmsql.cli import main

if __name__ == "__main__":
    main()
