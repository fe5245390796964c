from matchms_moleranker.cli import main

main()
