"""Each command's summary and an example. The module of the same name in this folder runs it."""

COMMANDS = {
    "reproduce": ("train the paper's network and write its figures and report", "reproduce --out runs/paper"),
    "train": ("train a counting network", "train --recipe robust --seed 1 --out runs/robust"),
    "evaluate": ("final error and reaction time of a counting network", "evaluate robust --right 1-20"),
    "analyze": ("every analysis and figure of a counting network", "analyze paper --out runs/analysis"),
    "add": ("watch a network count", "add 3 7 --model counter"),
    "gradcheck": ("check our gradients, or grade your own backward pass", "gradcheck --backward my_file.py:backward"),
    "explain": ("work through BPTT with every number, or plot credit over time", "explain paper --out runs/credit"),
    "sweep": ("train many seeds and settings", "sweep --seeds 0-9 --vary batch_size=3,5 --out runs/sweep"),
    "solve": ("solve a long sum with a recursive transformer", 'solve "What is 12 - (7 + -3) + 40?"'),
    "frt": ("train, evaluate or plot the Forced Recursive Transformer", "frt evaluate frt --count 100"),
    "wsrt": ("train, evaluate or plot the Weakly Supervised Recursive Transformer", "wsrt plot wsrt --out runs/wsrt"),
}
