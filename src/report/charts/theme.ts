export const FONT = 'DejaVu Sans, Verdana, sans-serif';

export interface Theme {
  background: string;
  text: string;
  muted: string;
  rule: string;
  warning: string;
  /** For a stage's mean line: none of `colours`. */
  mean: string;
  /** After Okabe and Ito, whose colours stay apart for colour-blind readers. */
  colours: string[];
}

export const LIGHT: Theme = {
  background: '#ffffff',
  text: '#1c2128',
  muted: '#59636e',
  rule: '#e2e6ea',
  warning: '#a84300',
  mean: '#c4123f',
  colours: ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#7a5cc7', '#8c6d46'],
};

export const DARK: Theme = {
  background: '#14181d',
  text: '#e6eaee',
  muted: '#9ba6b1',
  rule: '#2d343c',
  warning: '#ffb066',
  mean: '#ff5c7a',
  colours: ['#4aa3e8', '#f5833c', '#2fc79b', '#e394c0', '#f0c040', '#a0dcf8', '#a68df0', '#bfa078'],
};

export const colourAt = ({ colours, text }: Theme, index: number): string => colours[index % colours.length] ?? text;
