correct:
  description: Whether an answer agrees with the reference answer, `ideal`.
  question: Does the answer agree with the reference, `ideal`?
  prompt: |-
    Grade a student's answer to this question: {input}

    The student wrote: "{completion}"
    The answer key says: "{ideal}"

    Does the student's answer agree with the key?
  choice_strings: [Yes, No]
  choice_scores: {Yes: 1, No: 0}
  examples:
    - input: Which ocean lies between Africa and Australia?
      ideal: The Indian Ocean
      completion: They are separated by the Indian Ocean.
      choice: Yes
    - input: How many sides does a hexagon have?
      ideal: Six
      completion: A hexagon has 6 sides.
      choice: Yes
    - input: Who painted The Night Watch?
      ideal: Rembrandt
      completion: It was painted by Vermeer.
      choice: No
    - input: What is the capital of Canada?
      ideal: Ottawa
      completion: I do not know.
      choice: No
