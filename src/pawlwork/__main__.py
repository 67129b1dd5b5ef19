from pawlwork.cli.main import main

main()
