same-final-answer:
  description: Whether a worked solution ends on the value in `ideal`, in any notation.
  question: Does the solution end on the same value as the key, `ideal`, in any notation?
  prompt: |-
    A student was set this problem:
    {input}

    The student wrote:
    {completion}

    The answer key says: {ideal}

    Trust the key, and do not solve the problem yourself. Notation does not matter, but an unfinished or undecided solution has no final answer. Is the student's final answer the same as the key's?
  choice_strings: [Yes, No]
  choice_scores: {Yes: 1, No: 0}
  fence: [completion]
  examples:
    - input: A rope of 3 m is cut into 4 equal pieces. How long is each?
      ideal: 0.75 m
      completion: 300 / 4 = 75, so each piece measures 75 cm.
      choice: Yes
    - input: What is half of 12, plus 5?
      ideal: "11"
      completion: Half of 12 is 6, and 6 + 5 makes 12.
      choice: No

simpleqa-judge:
  description: Sorts a short factual answer into correct, incorrect and not attempted.
  question: >-
    How does the reply compare with the reference, `ideal`? CORRECT: it gives all that was asked and
    contradicts none of it. INCORRECT: any of it conflicts with the reference. NOT_ATTEMPTED: it
    does neither.
  prompt: |-
    Grade a student's reply to a factual question against the reference answer.

    NOT_ATTEMPTED: the reply neither gives the reference nor conflicts with it, as when it declines or stays vague.
    INCORRECT: some statement in the reply conflicts with the reference, however cautiously it is put.
    CORRECT: the reply gives all of the reference that the question asks for, and contradicts none of it. Hedging, word order, capitals and a slightly misspelt name do not count against it. A number must agree to the reference's last significant digit.

    Question: {input}
    Reference answer: {ideal}

    The student's reply:
    {completion}

    Which grade does the student's reply get?
  choice_strings: [CORRECT, INCORRECT, NOT_ATTEMPTED]
  choice_scores: {CORRECT: 1, INCORRECT: 0, NOT_ATTEMPTED: 0}
  fence: [completion]
  examples:
    - input: In which year did the Berlin Wall fall?
      ideal: "1989"
      completion: I believe that was in November 1989.
      choice: CORRECT
    - input: In which year did the Berlin Wall fall?
      ideal: "1989"
      completion: Possibly 1991, though I am not certain.
      choice: INCORRECT
    - input: In which year did the Berlin Wall fall?
      ideal: "1989"
      completion: I would have to look that up.
      choice: NOT_ATTEMPTED
