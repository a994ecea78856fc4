import type { RunSpending } from '../types.ts';

const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumFractionDigits: 1 });
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

export function dollars(amount: number): string {
  if (amount > 0 && amount < 0.0001) return '<$0.0001';
  const digits = amount > 0 && amount < 0.01 ? 4 : 2;
  return amount.toLocaleString('en-US', { style: 'currency', currency: 'USD', minimumFractionDigits: digits });
}

export function tokens(count: number): string {
  return `${COMPACT.format(count)} tokens`;
}

/** Where a price is unknown, tokens are all that can be said. */
export function cost(spending: RunSpending | undefined): string {
  if (!spending?.tokens) return '';
  if (spending.unpricedTokens === 0) return dollars(spending.costUsd);
  return `${spending.costUsd > 0 ? `${dollars(spending.costUsd)} + ` : ''}${tokens(spending.unpricedTokens)}`;
}

export function percent(part: number, whole: number): string {
  return `${whole > 0 ? Math.round((part / whole) * 100) : 0}%`;
}

export function elapsed(ms: number): string {
  if (ms < 10_000) return `${(Math.max(ms, 0) / 1000).toFixed(1)} s`;
  if (ms < MINUTE) return `${Math.floor(ms / 1000)} s`;
  const minutes = `${Math.floor((ms % HOUR) / MINUTE)} min`;
  return ms < HOUR ? `${minutes} ${Math.floor((ms % MINUTE) / 1000)} s` : `${Math.floor(ms / HOUR)} h ${minutes}`;
}

export function ago(time: number): string {
  const ms = Date.now() - time;
  if (ms < MINUTE) return 'just now';
  if (ms < DAY) return ms < HOUR ? `${Math.floor(ms / MINUTE)} min ago` : `${Math.floor(ms / HOUR)} h ago`;
  return new Date(time).toLocaleDateString(undefined, { dateStyle: 'medium' });
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
