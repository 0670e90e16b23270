# Judges of several answers at once. Names, fields, choices and scores are those of OpenAI Evals.

battle:
  description: Whether the answer to `input1` beats the answer to `input2`.
  question: Does `completion1` do its task, `input1`, better than `completion2` does `input2`?
  prompt: |
    Here are two tasks, each with an answer.

    First task:
    {input1}

    First answer:
    {completion1}

    Second task:
    {input2}

    Second answer:
    {completion2}

    Weigh how well each answer does its own task; neither order nor length is a merit.
    Choose Yes if the first answer is the better one, and No if it is not.
  choice_strings: [Yes, No]
  choice_scores: {Yes: 1, No: 0}
  input_outputs: {input1: completion1, input2: completion2}
  fence: [completion1, completion2]

best:
  description: Which of `multicomp_n` answers is best. Gives counts, not a score.
  question: Which of the numbered answers does the task best? Length is no merit.
  prompt: |
    Here is a task, with {n} numbered answers.

    Task:
    {input}

    Answers:
    {completion}

    Choose the number of the answer that does the task best; neither order nor length is a merit.
  choice_strings: from_n
  output_template: "{i}. {output}\n"
  fence: [completion]

diversity:
  listed: false
  description: Whether `multicomp_n` answers to one input are varied.
  question: Do the numbered texts differ from one another in substance?
  prompt: |
    Here are {n} numbered texts.

    {completion}

    Choose Yes if they differ from one another in substance, and No if they mostly say the same.
  choice_strings: [Yes, No]
  choice_scores: {Yes: 1, No: 0}
  output_template: "{i}. {output}\n"
  fence: [completion]
