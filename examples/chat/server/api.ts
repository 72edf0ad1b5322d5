// What the example's own routes answer.

export interface About {
  model: string;
  isStandIn: boolean;
}

export interface Spend {
  tokens: number;
  /** Absent if the model has no known price. */
  usd?: number;
}
