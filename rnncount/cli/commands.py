"""Each command's summary and an example. The module of the same name in this folder runs it."""

COMMANDS = {
    "reproduce": ("train the paper's network and write its figures and report", "reproduce --out runs/paper"),
    "train": ("train a network to count, or on any task", "train --recipe robust --seed 1 --out runs/robust"),
    "evaluate": ("score a network on its task", "evaluate robust --right 1-20"),
    "analyze": ("every analysis and figure of a network, as a report", "analyze paper --out runs/analysis"),
    "import": ("make a model of a file that PyTorch or PsychRNN wrote", "import checkpoint.pt --out runs/imported"),
    "add": ("watch a network count", "add 3 7 --model counter"),
    "gradcheck": ("check our gradients, or grade your own backward pass", "gradcheck --backward my_file.py:backward"),
    "explain": ("work through BPTT with every number, or plot credit over time", "explain paper --out runs/credit"),
    "methods": ("compare the ways of getting a gradient through time", "methods --out runs/methods"),
    "lesson": ("write the notebooks and starter files of the BPTT course", "lesson --out course"),
    "grade": ("grade a folder of students' backward passes", "grade handed-in --csv grades.csv"),
    "sweep": ("train many seeds and settings", "sweep --seeds 0-9 --vary batch_size=3,5 --out runs/sweep"),
    "solve": ("solve a long sum with a recursive transformer", 'solve "What is 12 - (7 + -3) + 40?"'),
    "frt": ("train, evaluate or plot the Forced Recursive Transformer", "frt evaluate frt --count 100"),
    "wsrt": ("train, evaluate or plot the Weakly Supervised Recursive Transformer", "wsrt plot wsrt --out runs/wsrt"),
}
