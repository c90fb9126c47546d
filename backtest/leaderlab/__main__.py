from leaderlab.cli import main

raise SystemExit(main())
