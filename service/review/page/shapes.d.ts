// The server's JSON, which ../shapes.py defines and explains.

type Mode = "teach" | "unsure";

/** Its page from 1, and then its left, top, right and bottom, as shares of the page. */
type Box = [number, number, number, number, number];

/** Its start and end in the text, and then as in a box. */
type Word = [number, number, number, number, number, number];

interface Span {
  start: number;
  end: number;
}

interface Place extends Span {
  text: string;
  lead_in: string;
  part: number;
  boxes: Box[];
  value: string | null;
  meanings: string[];
}

interface DecidedView {
  answer: Place[];
  corrected: boolean;
  reviewer: string | null;
  made_at: string | null;
}

interface CellView {
  label: string;
  question: string;
  type: string;
  asked_in: Mode[];
  suggested: Place[];
  runners_up: Place[];
  sure: boolean | null;
  source: string;
  note: string | null;
  decided: DecidedView | null;
}

interface DocumentView {
  id: string;
  label: string;
  version: number;
  reason: "begun" | "random" | "instructive" | "unsure" | null;
  has_pages: boolean;
  has_columns: boolean;
  edges: number[];
  cells: CellView[];
}

interface PartView {
  text: string;
  words: Word[];
}

interface Decision {
  cell: number;
  spans: number[][];
  value: string | null;
  corrected: boolean;
  was_sure: boolean | null;
  selected: boolean;
}

interface Stored {
  reviews: string[];
  cells: Record<number, CellView>;
}

interface Found {
  places: Place[];
  has_more: boolean;
}

interface Tally {
  right: number;
  of: number;
}

interface QuestionFigures {
  label: string;
  lately: Tally;
  at_random: Tally;
  sure_share: number | null;
  advice: string | null;
}

interface Status {
  reviewer: string;
  guide: string | null;
  done: number;
  left: number;
  is_drawing: boolean;
  is_learning: boolean;
  is_reading: boolean;
  taught_from: number;
  problem: string | null;
  questions: QuestionFigures[];
  version: number | null;
  upcoming: [string, number] | null;
}
