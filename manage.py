#!/usr/bin/env python
from navi_project.cli import main

if __name__ == "__main__":
    main()
