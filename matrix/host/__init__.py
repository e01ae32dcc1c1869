"""What any command needs of the machine that it runs on: files, processes, threads and the terminal."""
