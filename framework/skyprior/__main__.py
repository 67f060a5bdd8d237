from skyprior.cli import main

main()
